# Measures every cell, compares with the night before, and publishes the table.
# Once, before the first run: Settings > Pages > Source: GitHub Actions.
name: nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions: {}

# Each night builds on the one before, so two never overlap.
concurrency:
  group: nightly
  cancel-in-progress: false

defaults:
  run:
    shell: bash

jobs:
  plan:
    name: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      pages: read # to learn the site's address
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install crashmatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet --no-compile -r .github/crashmatrix.txt
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - name: Plan the jobs
        id: plan
        run: |
          jobs=$(crashmatrix plan --all)
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"
      - id: pages
        uses: actions/configure-pages@983d7736d9b0ae728b81ab479565c72886d7745b # v5.0.0
      - name: Fetch the night before
        env:
          SITE: ${{ steps.pages.outputs.base_url }}
        # Only "not found" means a first night. Going on after another failure would lose the history.
        run: |
          file="$RUNNER_TEMP/previous/results.json"
          status=$(curl -sSL --compressed --retry 5 --create-dirs -o "$file" -w '%{http_code}' "$SITE/results.json")
          case $status in
            200) ;;
            404) cp results/results.json "$file" 2> /dev/null || echo '{"schema": 1, "cells": []}' > "$file" ;;
            *) echo "::error::The published results.json gave status $status." && exit 1 ;;
          esac
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: previous
          path: ${{ runner.temp }}/previous
          overwrite: true
          retention-days: 7

  measure:
    name: ${{ matrix.name }}
    needs: plan
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.jobs) }}
    env:
      REGISTRY: ${{ vars.CRASHMATRIX_REGISTRY }}
      REGISTRY_USER: ${{ vars.CRASHMATRIX_REGISTRY_USER }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install crashmatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet --no-compile -r .github/crashmatrix.txt
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: previous
          path: ${{ runner.temp }}/previous
      - name: Log in to the registry
        if: env.REGISTRY && env.REGISTRY_USER
        env:
          TOKEN: ${{ secrets.CRASHMATRIX_REGISTRY_TOKEN }}
        run: docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$TOKEN"
      - name: Measure
        env:
          OPTIONS: ${{ matrix.options }}
          NUMBER: ${{ matrix.number }}
        run: |
          read -ra options <<< "$OPTIONS ${REGISTRY:+--registry $REGISTRY ${REGISTRY_USER:+--push}}"
          crashmatrix run "${options[@]}" --engine docker \
            --rates-from "$RUNNER_TEMP/previous" --out "$RUNNER_TEMP/shards/$NUMBER"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.number }}
          path: ${{ runner.temp }}/shards
          overwrite: true
          retention-days: 7

  # It runs after surprises and failed jobs too. No case and no package under test runs here.
  publish:
    name: publish
    needs: [plan, measure]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      pages: write # to publish the table
      id-token: write # Pages asks who is publishing
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Install crashmatrix
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet --no-compile -r .github/crashmatrix.txt
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: previous
          path: ${{ runner.temp }}/previous
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/shards
      - name: Merge, and compare with the night before
        id: merge
        # The verdict waits until the table is published. Without a table there is nothing to publish.
        run: |
          cd "$RUNNER_TEMP"
          status=0
          crashmatrix merge shards/* --allow-missing --previous previous --out site || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          test -s site/index.html
      - uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          # Pages refuses two artifacts of one name, which a second attempt would leave.
          name: site-${{ github.run_attempt }}
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        with:
          artifact_name: site-${{ github.run_attempt }}
      - name: Fail on a surprise, or on cells without evidence
        env:
          STATUS: ${{ steps.merge.outputs.status }}
        run: exit "$STATUS"
