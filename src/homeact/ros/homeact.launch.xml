<launch>
  <!-- An empty argument leaves the node's default. -->
  <arg name="bundle" default="" description="a directory written by homeact export"/>
  <arg name="actions" default="" description="instead of bundle: paper, or names with commas"/>
  <arg name="out" description="the output directory of the area map"/>
  <arg name="map" default="" description="the map server's YAML file, until out has an area map"/>
  <arg name="pose" default="" description="a fixed camera in the map: [x,y,z,roll,pitch,yaw]"/>
  <arg name="mount" default="" description="the camera in robot_frame: [x,y,z,roll,pitch,yaw]"/>
  <arg name="map_frame" default="" description="the map's frame id"/>
  <arg name="robot_frame" default="" description="the frame id of robot poses and of mount"/>
  <arg name="axes" default="" description="the images' frame: auto, optical or body"/>
  <arg name="max_gap_seconds" default="" description="the longest interpolated gap in poses"/>
  <arg name="half_life_days" default="" description="the half-life of observations"/>
  <arg name="min_seconds" default="" description="as for homeact map"/>
  <arg name="min_share" default="" description="as for homeact map"/>
  <arg name="robot_radius" default="" description="the clearance of goals, in meters"/>
  <arg name="update_seconds" default="" description="the period of area map updates"/>
  <arg name="compressed" default="false" description="whether images are CompressedImage"/>
  <arg name="use_sim_time" default="false" description="whether /clock provides the time"/>

  <let name="image_suffix" value="image_raw" unless="$(var compressed)"/>
  <let name="depth_suffix" value="image_raw" unless="$(var compressed)"/>
  <let name="image_suffix" value="image_raw/compressed" if="$(var compressed)"/>
  <let name="depth_suffix" value="image_raw/compressedDepth" if="$(var compressed)"/>
  <arg name="camera" default="/camera/camera" description="the RealSense driver's namespace"/>
  <arg name="image" default="$(var camera)/color/$(var image_suffix)"/>
  <arg name="camera_info" default="$(var camera)/color/camera_info"/>
  <arg name="depth" default="$(var camera)/aligned_depth_to_color/$(var depth_suffix)"/>
  <arg name="depth_camera_info" default="$(var camera)/depth/camera_info"/>
  <arg name="robot_pose" default="robot_pose"/>
  <arg name="amcl_pose" default="amcl_pose"/>
  <arg name="tf" default="/tf"/>
  <arg name="tf_static" default="/tf_static"/>
  <arg name="goal" default="~/goal" description="/goal_pose lets Nav2 drive to found areas"/>

  <!-- homeact is a Python package, not a ROS package, so its executable is looked up on PATH. -->
  <node exec="homeact-ros" name="homeact" output="screen">
    <param name="bundle" value="$(var bundle)" type="str"/>
    <param name="actions" value="$(var actions)" type="str"/>
    <param name="out" value="$(var out)" type="str"/>
    <param name="map" value="$(var map)" type="str"/>
    <param name="pose" value="$(var pose)" type="str"/>
    <param name="mount" value="$(var mount)" type="str"/>
    <param name="map_frame" value="$(var map_frame)" type="str"/>
    <param name="robot_frame" value="$(var robot_frame)" type="str"/>
    <param name="axes" value="$(var axes)" type="str"/>
    <param name="max_gap_seconds" value="$(var max_gap_seconds)" type="str"/>
    <param name="half_life_days" value="$(var half_life_days)" type="str"/>
    <param name="min_seconds" value="$(var min_seconds)" type="str"/>
    <param name="min_share" value="$(var min_share)" type="str"/>
    <param name="robot_radius" value="$(var robot_radius)" type="str"/>
    <param name="update_seconds" value="$(var update_seconds)" type="str"/>
    <param name="compressed" value="$(var compressed)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
    <remap from="depth_camera_info" to="$(var depth_camera_info)"/>
    <remap from="robot_pose" to="$(var robot_pose)"/>
    <remap from="amcl_pose" to="$(var amcl_pose)"/>
    <remap from="/tf" to="$(var tf)"/>
    <remap from="/tf_static" to="$(var tf_static)"/>
    <remap from="~/goal" to="$(var goal)"/>
  </node>
</launch>
