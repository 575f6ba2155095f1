site_name: ordinate
theme: {name: readthedocs, highlightjs: false}
validation: {anchors: warn, omitted_files: warn}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - choosing-a-model.md
  - Tutorials: [survey-tutorial.md, tabular-tutorial.md, network-tutorial.md]
  - trial-tutorial.md
  - imputation-tutorial.md
  - Models: [every-model.md, linear-model.md, inference.md, mixed-models.md, continuous-outcomes.md, learners.md, calibration.md, neural-networks.md, frameworks.md]
  - surveys.md
  - Tools: [metrics.md, command-line.md, model-files.md, large-data.md]
  - Reference: [maths.md, coming-from-r.md, reference.md, benchmarks.md, contributing.md]
