from importlib.resources import files
from xml.etree import ElementTree

import pytest

from homeact.errors import HomeactError
from homeact.ros.parameters import read_parameters

LAUNCH = ElementTree.fromstring(files("homeact.ros").joinpath("homeact.launch.xml").read_text())
REQUIRED = {"bundle": "b", "out": "out"}
LAUNCH_DEFAULTS = {arg.get("name"): arg.get("default") for arg in LAUNCH.iter("arg")}


def test_launch_file_exposes_every_parameter():
    names = ["use_sim_time"]
    read_parameters(lambda name: names.append(name) or REQUIRED.get(name))
    values = {param.get("name"): param.get("value") for param in LAUNCH.iter("param")}
    assert values == {name: f"$(var {name})" for name in names}
    assert values.keys() <= LAUNCH_DEFAULTS.keys()


def test_launch_defaults_equal_node_defaults():
    assert read_parameters((LAUNCH_DEFAULTS | REQUIRED).get) == read_parameters(REQUIRED.get)


def test_launch_strings_are_parsed():
    values = {"mount": "[0.2,0,1,0,0.1,0]", "min_share": "0.5", "map_frame": "1", "out": "2"}
    parameters = read_parameters((LAUNCH_DEFAULTS | REQUIRED | values).get)
    assert parameters.pose_settings.mount == [0.2, 0, 1, 0, 0.1, 0]
    assert parameters.area_overrides["min_share"] == 0.5
    assert (parameters.map_frame, parameters.output_directory.name) == ("1", "2")
    with pytest.raises(HomeactError, match=r"mount=\[1, is not"):
        read_parameters((REQUIRED | {"mount": "[1,"}).get)
