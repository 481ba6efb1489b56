site_name: spectile
site_description: Name compounds from mass spectra, exactly and fast
theme:
  name: material
  font: false # so that the pages ask no other server for anything
  features: [content.code.copy, navigation.sections]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options: {show_source: false, show_root_heading: true, show_root_full_path: false, heading_level: 3}
hooks: [docs/generate.py]
exclude_docs: generate.py
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]
validation: {anchors: warn, omitted_files: warn}
nav:
  - index.md
  - Tutorials:
      - tutorials/lc-ms.md
      - tutorials/gc-ms.md
      - tutorials/python.md
  - Naming compounds:
      - identification.md
      - studies.md
      - gcms.md
      - prediction.md
      - networks.md
      - app.md
  - Searching:
      - matching.md
      - libraries.md
      - curation.md
      - formats.md
  - Baselines and models:
      - methods.md
      - ms2deepscore.md
      - uncertainty.md
      - dreams.md
  - Running:
      - install.md
      - cluster.md
      - performance.md
  - Reference:
      - python.md
      - reference.md
      - design.md
      - changelog.md
