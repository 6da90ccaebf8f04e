site_name: deviance
site_description: Applied regression and classification from R formulas, with R's numbers
use_directory_urls: false  # so that links work in a folder opened without a server

theme:
  name: readthedocs  # MkDocs' own, with its fonts in the site
  highlightjs: false  # which would be fetched
  navigation_depth: 2
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: "#"

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: null
            filters: ["!^_", "!^counts_shown$"]
            members_order: source
            heading_level: 3
            inherited_members: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false

nav:
  - Start:
      - Home: index.md
      - first-model.md
      - coming-from-r.md
  - Get the data ready:
      - data.md
      - explore.md
      - prepare.md
  - Fit:
      - models.md
      - inference.md
      - selection.md
      - trees.md
      - networks.md
      - scale.md
  - Judge:
      - validation.md
      - scores.md
  - Share:
      - explaining.md
      - figures.md
      - report.md
      - scoring.md
  - Look up:
      - formulas.md
      - command-line.md
      - differences-from-r.md
      - limits.md
      - speed.md
  - API reference:
      - Overview: reference/index.md
      - reference/data.md
      - reference/preparation.md
      - reference/fitting.md
      - reference/models.md
      - reference/validation.md
      - reference/results.md
  - Develop:
      - contributing.md
      - architecture.md
      - model-file.md
