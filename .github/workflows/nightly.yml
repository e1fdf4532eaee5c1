# Measures every cell, compares with the night before, and keeps the table as the artifact "table".
# To publish it as a site too, choose Settings > Pages > Source: GitHub Actions.
# No job that runs a case holds a token that can write.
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
      pages: read # to learn whether there is a site, and its address
      actions: read # to fetch the table of the night before
    outputs:
      site: ${{ steps.before.outputs.site }}
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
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
      - name: Look for a site, and for the last table of this branch
        id: before
        env:
          TOKEN: ${{ github.token }}
          BRANCH: ${{ github.ref_name }}
        # Pages answers 404 where it is off. A fork's pull request can leave an artifact of any name.
        run: |
          ask() { curl -fsS --retry 5 -H "Authorization: Bearer $TOKEN" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1"; }
          site=$(ask pages | jq -r 'select(.build_type == "workflow") | .html_url') || site=
          [ -n "$site" ] || echo "::notice::Pages is off, so the table is only kept as an artifact."
          run=$(ask 'actions/artifacts?name=table&per_page=100' | jq '
            [.artifacts[] | select(.expired | not)] | sort_by(.created_at) | map(.workflow_run)
            | map(select(.head_branch == env.BRANCH and .head_repository_id == .repository_id)) | last.id // empty')
          printf 'site=%s\nrun=%s\n' "${site%/}" "$run" >> "$GITHUB_OUTPUT"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        if: steps.before.outputs.run
        with:
          name: table
          run-id: ${{ steps.before.outputs.run }}
          github-token: ${{ github.token }}
          path: ${{ runner.temp }}/previous
      - name: Without one, take the published table or the committed one
        if: steps.before.outputs.run == ''
        env:
          SITE: ${{ steps.before.outputs.site }}
        # Only "not found" means a first night. Going on after another failure would lose the history.
        run: |
          mkdir "$RUNNER_TEMP/previous"
          file="$RUNNER_TEMP/previous/results.json" status=404
          [ -z "$SITE" ] || status=$(curl -sSL --compressed --retry 5 -o "$file" -w '%{http_code}' "$SITE/results.json")
          case $status in
            200) ;;
            404) cp results/results.json "$file" 2> /dev/null || echo '{"schema": 1, "cells": []}' > "$file" ;;
            *) echo "::error::The published results.json gave status $status." && exit 1 ;;
          esac
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: previous
          path: ${{ runner.temp }}/previous
          overwrite: true
          retention-days: 7

  # Only with a registry to push to. It builds the images that the registry lacks, and runs no case.
  images:
    name: image of ${{ matrix.name }}
    needs: plan
    if: vars.CRASHMATRIX_REGISTRY && vars.CRASHMATRIX_REGISTRY_USER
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
      - name: Build and push
        env:
          OPTIONS: ${{ matrix.options }}
          REGISTRY: ${{ vars.CRASHMATRIX_REGISTRY }}
          REGISTRY_USER: ${{ vars.CRASHMATRIX_REGISTRY_USER }}
          TOKEN: ${{ secrets.CRASHMATRIX_REGISTRY_TOKEN }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$TOKEN"
          read -ra options <<< "$OPTIONS"
          crashmatrix run "${options[@]}" --images-only --registry "$REGISTRY" --push

  measure:
    name: ${{ matrix.name }}
    needs: [plan, images]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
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
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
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
      - name: Log in to a private registry, to pull
        if: env.REGISTRY && env.REGISTRY_USER
        env:
          TOKEN: ${{ secrets.CRASHMATRIX_REGISTRY_READ_TOKEN }}
        run: test -z "$TOKEN" || docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$TOKEN"
      - name: Measure
        env:
          OPTIONS: ${{ matrix.options }}
          NUMBER: ${{ matrix.number }}
        run: |
          read -ra options <<< "$OPTIONS ${REGISTRY:+--registry $REGISTRY}"
          crashmatrix run "${options[@]}" --engine docker \
            --rates-from "$RUNNER_TEMP/previous" --out "$RUNNER_TEMP/shards/$NUMBER"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.number }}
          path: ${{ runner.temp }}/shards
          overwrite: true
          retention-days: 7

  # It runs after surprises and failed jobs too. No case and no package under test runs here.
  merge:
    name: merge
    needs: [plan, measure]
    if: ${{ !cancelled() && needs.plan.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    outputs:
      site_name: ${{ steps.site.outputs.artifact_id && format('site-{0}', github.run_attempt) }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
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
        # The verdict waits until the table is kept. Without a table there is nothing to keep.
        run: |
          cd "$RUNNER_TEMP"
          status=0
          crashmatrix merge shards/* --allow-missing --previous previous --out site || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          test -s site/index.html
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: table
          path: ${{ runner.temp }}/site
          overwrite: true
      - id: site
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        if: needs.plan.outputs.site
        with:
          # Pages refuses two artifacts of one name, which a second attempt would leave.
          name: site-${{ github.run_attempt }}
          path: ${{ runner.temp }}/site
      - name: Fail on a surprise, or on cells without evidence
        env:
          STATUS: ${{ steps.merge.outputs.status }}
        run: exit "$STATUS"

  publish:
    name: publish
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.site_name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      pages: write # to publish the table
      id-token: write # Pages asks who is publishing
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
        with:
          artifact_name: ${{ needs.merge.outputs.site_name }}

  # GitHub ends a public repository's schedules after 60 days without a commit. Enabling one restarts that time.
  schedule:
    name: keep the schedule
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      actions: write # to enable this workflow
    steps:
      - name: Enable this workflow again
        env:
          TOKEN: ${{ github.token }}
        run: |
          path=${GITHUB_WORKFLOW_REF%%@*}
          curl -fsS --retry 5 -X PUT -H "Authorization: Bearer $TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/${path##*/}/enable"
