# Publishes a tag such as v0.1.0: Linux binaries, an image for both processors, the chart, and the
# kustomize bases and OLM bundles that name that image.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: The tag is the version of the crates and the chart
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          expect() { grep -qxF "$1" "$2" || { echo "$2 lacks the line $1"; exit 1; }; }
          expect "version = \"$version\"" Cargo.toml
          expect "version: $version" deploy/chart/Chart.yaml
          expect "appVersion: \"$version\"" deploy/chart/Chart.yaml
          printf 'version=%s\nimage=ghcr.io/%s\n' "$version" "${GITHUB_REPOSITORY,,}" >> "$GITHUB_OUTPUT"
      - run: cargo install --locked cargo-deny
      - run: cargo deny --locked check
      - run: cargo xtask generate --check
      - run: cargo test --workspace --locked

  build:
    needs: check
    strategy:
      matrix:
        # The oldest runners, since a binary needs a C library as new as its builder's.
        include:
          - {arch: amd64, runner: ubuntu-22.04}
          - {arch: arm64, runner: ubuntu-22.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    env:
      TAG: ${{ needs.check.outputs.image }}:${{ needs.check.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: outrigger-${{ needs.check.outputs.version }}-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo xtask image --tag "$TAG"
      - name: The image runs, and the binary carries its guard
        run: |
          docker run --rm "$TAG" --version
          target/release/outrigger agent install-guard "$RUNNER_TEMP/guard"
          test -s "$RUNNER_TEMP/guard"
      - run: tar -czf "$ARCHIVE" LICENSE -C target/release outrigger
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}
          if-no-files-found: error
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker push "$TAG"

  publish:
    needs: [check, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.check.outputs.version }}
      IMAGE: ${{ needs.check.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - name: Package what deploys it
        run: |
          sed -i "s|^  repository: outrigger$|  repository: $IMAGE|" deploy/chart/values.yaml
          find deploy/kustomize deploy/olm -name '*.yaml' -exec sed -i "s|outrigger:$VERSION|$IMAGE:$VERSION|" {} +
          helm package deploy/chart --destination dist
          tar -czf "dist/outrigger-$VERSION-deploy.tar.gz" deploy
          (cd dist && sha256sum -- *gz > SHA256SUMS)
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION"-{amd64,arm64}
          helm push "dist/outrigger-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
