# The tests, and the cells that the change touches.
name: pull request

on: pull_request

permissions: {}

concurrency:
  group: pull-request-${{ github.event.pull_request.number }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  tests:
    name: lint and tests
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Let the sandbox make user namespaces, and install a registry to test against
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update -qq
          sudo apt-get install -qq -y docker-registry
      - run: .ci/run

  plan:
    name: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      # This checks out the change merged into its base, which is therefore the first parent.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Install crashmatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet --no-compile -r .github/crashmatrix.txt
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Plan the jobs
        id: plan
        run: |
          jobs=$(crashmatrix plan --all --changed-since HEAD^1)
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"

  measure:
    name: ${{ matrix.name }}
    needs: plan
    # GitHub takes an empty matrix for an error.
    if: needs.plan.outputs.jobs != '[]'
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install crashmatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet --no-compile -r .github/crashmatrix.txt
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Measure
        env:
          OPTIONS: ${{ matrix.options }}
        run: |
          read -ra options <<< "$OPTIONS"
          if [ -f results/results.json ]; then options+=(--rates-from results); fi
          crashmatrix run "${options[@]}" --engine docker --out "$RUNNER_TEMP/results"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: cells-${{ matrix.number }}
          path: ${{ runner.temp }}/results
          overwrite: true
          retention-days: 7
