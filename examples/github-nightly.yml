# Copy to .github/workflows/. Times mean something only on a runner that does nothing else; on a
# hosted one the counters are still compared exactly.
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

      # The history is outside the workspace, which each checkout cleans.
      - name: Run, compare, store and draw
        run: scripts/nightly --dir "$HOME/embcache-nightly"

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
