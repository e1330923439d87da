site_name: gamboost
site_description: Boosted additive models for Python data frames
strict: true
validation: {omitted_files: warn, anchors: warn, unrecognized_links: warn}
# docs/tutorials is a link to vignettes/.
exclude_docs: |
  __pycache__/
  /tutorial_pages.py
  /reference/docstrings.py
  /tutorials/common.py
  /tutorials/kite_table.py
  /tutorials/figures/
extra_css: [site.css]
hooks: [docs/tutorial_pages.py]

theme:
  name: material
  font: false  # the default fonts come from another host
  palette: {primary: blue grey, accent: blue}
  features:
    - content.code.copy
    - navigation.footer
    - navigation.tabs
    - navigation.sections
    - navigation.top
    - search.highlight

nav:
  - Home: index.md
  - Tutorials:
      - tutorials/first_model.py
      - tutorials/breeding_birds.py
      - tutorials/red_kite.py
      - tutorials/bodyfat.py
      - tutorials/longitudinal.py
      - tutorials/survival.py
      - tutorials/centiles.py
      - tutorials/prediction_model.py
      - tutorials/figures.py
      - Further studies:
          - tutorials/monotone.py
          - tutorials/selection_bias.py
          - tutorials/decomposition.py
          - tutorials/zero_heavy_counts.py
          - tutorials/censoring_weights.py
  - Manual:
      - boosting.md
      - Writing a model:
          - formulas.md
          - families.md
          - data.md
          - constraints.md
          - random-effects.md
          - survival.md
          - distributions.md
          - trees.md
      - Fitting:
          - tuning.md
          - fair-selection.md
          - fisher.md
      - Reading and reporting:
          - assessment.md
          - bands.md
          - plots.md
          - explaining.md
          - report.md
      - Using it elsewhere:
          - saving.md
          - sql.md
          - scikit-learn.md
          - extending.md
  - Coming from R:
      - from-mboost.md
      - from-mgcv.md
      - from-lme4.md
  - Reference:
      - Functions and classes:
          - reference/fitting.md
          - reference/model.md
          - reference/results.md
          - reference/learners.md
          - reference/families.md
          - reference/extend.md
          - reference/scikit-learn.md
      - Details:
          - reference/formula-details.md
          - reference/family-details.md
          - reference/data-details.md
          - reference/selection-details.md
          - reference/tuning-details.md
          - reference/random-effects-details.md
          - reference/assessment-details.md
          - reference/inference-details.md
          - reference/survival-details.md
          - reference/distribution-details.md
          - reference/plot-details.md
          - reference/explanation-details.md
          - reference/file-format.md
          - reference/sql-details.md
          - reference/estimator-details.md
          - reference/mboost-details.md
  - Project:
      - performance.md
      - architecture.md
      - Changelog: changelog.md

markdown_extensions:
  - tables
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - pymdownx.snippets: {check_paths: true}
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search:
      # Also at the punctuation of code, so that "cvrisk" finds model.cvrisk(folds).
      separator: '[\s\-,:;=()\[\]"/]+|\.(?!\d)'
  - mkdocs-jupyter:
      include: ["tutorials/*.py"]
      ignore: [simulated_kites.py]
      execute: !ENV [RUN_TUTORIALS, true]  # false, to work on the manual without waiting
      kernel_name: python3
      allow_errors: false
      cache: false  # it would not notice a change to the package
      remove_tag_config: {remove_cell_tags: [script]}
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
