# `make docs` builds the manual into build/site.
site_name: Shardlift
site_dir: build/site
use_directory_urls: false
strict: true
extra_css: [manual.css]
hooks: [sandbox/manual_hooks.py]
not_in_nav: /repository/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer, toc.integrate, content.code.copy]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

markdown_extensions:
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - How-to:
      - Set up: [install.md, stores.md, selftest.md, gitops.md, migrating.md]
      - Serve: [sources.md, gateway.md, clients.md, pools.md, autoscaling.md, pods.md]
      - Run jobs: [evaluation.md, batch.md]
      - Operate: [operations.md, troubleshooting.md]
  - Concepts: [model-path.md, request-path.md, wake.md, security.md, architecture.md]
  - Reference:
      - api.md
      - cli.md
      - failure-modes.md
      - checks.md
      - models.md
      - startup.md
      - routing.md
      - artifact.md
      - performance.md
      - not-run.md
      - changelog.md
      - contributing.md
