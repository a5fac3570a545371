# From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 -f config/Dockerfile -t IMAGE .
# Add --target detector for node-problem-detector with static-pod-check.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -buildvcs=false -ldflags=-s -o /out/ \
    ./cmd/crdlink-controllers ./cmd/readiness-reporter ./cmd/static-pod-check

FROM registry.k8s.io/node-problem-detector/node-problem-detector:v0.8.20 AS detector
COPY --from=build /out/static-pod-check /usr/local/bin/

FROM scratch AS controllers
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/crdlink-controllers"]
