# Copy to .github/workflows/. It needs a runner of your own, with a GPU and nothing else to do.
name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

concurrency: nightly

permissions:
  contents: read

jobs:
  nightly:
    runs-on: [self-hosted, linux]
    timeout-minutes: 240
    steps:
      - uses: actions/checkout@v4

      # The history is outside the workspace, which each checkout cleans. Without --backend cuda, a
      # dead GPU would give CPU times.
      - name: Run, compare, store and draw
        run: |
          rm -f "$HOME/embcache-nightly/latest"    # A failed build must not show last night's.
          scripts/nightly --dir "$HOME/embcache-nightly" -- --backend cuda

      - name: Show the comparison
        if: ${{ !cancelled() }}
        run: |
          report=$HOME/embcache-nightly/latest/compare.md
          if [ -f "$report" ]; then cat "$report" >>"$GITHUB_STEP_SUMMARY"; fi

      - name: Keep the page, the results and the traces
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: nightly
          path: |
            ~/embcache-nightly/dashboard.html
            ~/embcache-nightly/latest/
