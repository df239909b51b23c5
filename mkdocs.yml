site_name: homeact
use_directory_urls: false # the site also opens from disk
theme:
  name: readthedocs
  highlightjs: false # it would be loaded from a CDN
validation:
  anchors: warn
  omitted_files: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            members_order: source
            merge_init_into_class: true
            docstring_options: {returns_multiple_items: false}
nav:
  - index.md
  - tutorial.md
  - Data: [data.md, collecting.md, drafts.md, perception.md]
  - Models: [actions.md, training.md, lightning.md, detection.md, evaluating.md, comparing.md, papers.md]
  - Deployment: [export.md, deploying.md, mapping.md, bags.md, ros.md]
  - Reference: [configuration.md, api.md, measurements.md, outputs.md, limits.md, platforms.md, architecture.md]
