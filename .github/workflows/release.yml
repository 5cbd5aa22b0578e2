# A tag such as taint-controller-v0.3.0 publishes that service's binaries, image and chart, and nothing else.
#
# It needs the repository variables REGISTRY (a host) and REGISTRY_PATH (below it), and the secrets
# REGISTRY_USER and REGISTRY_TOKEN.
name: Release

on:
  push:
    tags:
      - addon-indexer-v*
      - interpreter-service-v*
      - scheduler-watcher-v*
      - taint-controller-v*

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  weekly:
    uses: ./.github/workflows/weekly.yml

  tag:
    runs-on: ubuntu-24.04
    outputs:
      service: ${{ steps.read.outputs.service }}
      version: ${{ steps.read.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.95
      - id: read
        name: Check that the tag, the crate and the chart agree
        run: |
          service="${GITHUB_REF_NAME%-v[0-9]*}"
          version="${GITHUB_REF_NAME#"$service"-v}"
          crate="$(cargo pkgid --package "$service")"
          test "${crate##*[#@]}" = "$version"
          test "$(yq .appVersion "charts/$service/Chart.yaml")" = "$version"
          test "$(yq .version "charts/$service/Chart.yaml")" = "$version"
          printf 'service=%s\nversion=%s\n' "$service" "$version" >> "$GITHUB_OUTPUT"

  build:
    needs: [ci, weekly, tag]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    env:
      SERVICE: ${{ needs.tag.outputs.service }}
      IMAGE: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/${{ needs.tag.outputs.service }}:${{ needs.tag.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: ${{ github.ref_name }}-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_TOKEN }}
      - name: Build and push the image
        run: |
          docker build --file deploy/Dockerfile --build-arg "SERVICE=$SERVICE" --tag "$IMAGE" .
          docker run --rm "$IMAGE" --version
          docker push "$IMAGE"
      - name: Pack the image's binary
        run: |
          binary="$(docker inspect --format '{{index .Config.Entrypoint 0}}' "$IMAGE")"
          docker cp --follow-link "$(docker create "$IMAGE"):$binary" "$SERVICE"
          tar -czf "$ARCHIVE" "$SERVICE" LICENSE NOTICE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}

  publish:
    needs: [tag, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      SERVICE: ${{ needs.tag.outputs.service }}
      VERSION: ${{ needs.tag.outputs.version }}
      REPOSITORY: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_TOKEN }}
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images under one tag
        run: |
          image="$REPOSITORY/$SERVICE:$VERSION"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Push the chart, pointing at that image
        run: |
          yq --inplace '.image.repository = strenv(REPOSITORY) + "/" + strenv(SERVICE)' "charts/$SERVICE/values.yaml"
          helm package "charts/$SERVICE" --destination dist
          helm push dist/*.tgz "oci://$REPOSITORY/charts"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd dist && sha256sum -- *gz > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" dist/* --title "$SERVICE $VERSION" --generate-notes
