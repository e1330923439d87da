site_name: gamboost
strict: true
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
exclude_docs: "*.py*\ntutorials/"
extra_css: [site.css]

theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}

nav:
  - Home: index.md
  - What boosting does: boosting.md
  - Manual:
      - formulas.md
      - families.md
      - trees.md
      - survival.md
      - fisher.md
      - distributions.md
      - constraints.md
      - fair-selection.md
      - tuning.md
      - random-effects.md
      - assessment.md
      - bands.md
      - plots.md
      - explaining.md
      - data.md
      - saving.md
      - sql.md
      - scikit-learn.md
      - extending.md
      - from-mboost.md
  - Reference:
      - reference/fitting.md
      - reference/model.md
      - reference/results.md
      - reference/learners.md
      - reference/families.md
      - reference/extend.md
      - reference/scikit-learn.md
  - Project:
      - performance.md
      - architecture.md
      - Changelog: changelog.md

markdown_extensions:
  - tables
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [docs/reference/docstrings.py]
            filters: ["!^_"]
            merge_init_into_class: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
