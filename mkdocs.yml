site_name: napari-usseg
theme:
  name: readthedocs
exclude_docs: |
  *.py
  __pycache__/
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
              warn_missing_types: false
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Tutorials:
      - tutorials/heart.md
      - tutorials/vessel.md
      - tutorials/structure.md
      - tutorials/training.md
  - Guides:
      - training.md
      - scripting.md
      - cohorts.md
  - Reference:
      - widgets.md
      - formats.md
      - report.md
      - exports.md
      - privacy.md
      - study.md
      - api.md
      - benchmarks.md
  - Methods:
      - methods/snake.md
      - methods/variational.md
      - methods/papers.md
      - methods/appearance.md
      - methods/general.md
      - methods/heart.md
      - methods/tracking.md
      - methods/vessel.md
      - methods/measurements.md
      - methods/sector.md
      - methods/editing.md
  - architecture.md
