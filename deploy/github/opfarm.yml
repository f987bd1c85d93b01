# Runs each pull request's build on the farm, and comments with what changed since main.
# Copy it to .github/workflows/ of the project that is tested. docs/guides/ci.md has the steps.
name: opfarm

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  devices:
    # A build runs with the rights of each worker's account, so a fork's does not go to the farm.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04 # It must be able to reach the coordinator.
    timeout-minutes: 120
    env:
      NAME: ${{ github.event_name == 'push' && 'main' || format('pr-{0}', github.event.number) }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install opfarm
        run: pip install "$PACKAGE"
        env:
          PACKAGE: ${{ vars.OPFARM_PACKAGE }}
      # For a runtime, build its wheels first, and pass --backend "onnxruntime@./dist,name=$NAME" instead.
      - name: Run the build on the farm
        run: |
          test -n "$OPFARM_TOKEN" || { echo "The secret OPFARM_TOKEN is not set."; exit 2; }
          opfarm run --suite standard --plugin ".,name=$NAME" --label "$NAME" --against main -o report.html
        env:
          OPFARM_TOKEN: ${{ secrets.OPFARM_TOKEN }}
      - name: Comment
        if: ${{ !cancelled() && github.event_name == 'pull_request' && hashFiles('report.html') != '' }}
        run: |
          opfarm diff main "$NAME" -o comment.md || test -s comment.md
          gh pr comment "$NUMBER" --body-file comment.md --edit-last --create-if-none
        env:
          OPFARM_TOKEN: ${{ secrets.OPFARM_TOKEN }}
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: opfarm-report
          path: report.html
