# The runner image. From the repository's root:
#   docker buildx build --platform linux/amd64,linux/arm64 -f config/runner-image/Dockerfile -t IMAGE .

FROM --platform=$BUILDPLATFORM golang:1.26 AS entrypoint
ARG TARGETARCH
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=linux GOARCH=$TARGETARCH go build -trimpath -buildvcs=false -o /runner-entrypoint ./cmd/runner-entrypoint

FROM ubuntu:24.04
ARG TARGETARCH
ARG RUNNER_VERSION=2.335.1
ARG HOOKS_VERSION=0.8.1
ARG DOCKER_VERSION=28.2.2
SHELL ["/bin/bash", "-o", "pipefail", "-c"]

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl git jq sudo unzip zip libicu74 libkrb5-3 liblttng-ust1t64 libssl3t64 zlib1g \
    && rm -rf /var/lib/apt/lists/*

# The sidecar gives its socket to group 121 or 1001, depending on this image's name, so the runner is in both.
RUN groupadd --gid 121 docker \
    && groupadd --gid 1001 runner \
    && useradd --uid 1001 --gid runner --groups docker --create-home runner \
    && echo 'runner ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/runner \
    && install -d -o runner -g runner /runner /runnertmp /opt/hostedtoolcache

RUN case "$TARGETARCH" in \
        amd64) runner=x64 docker=x86_64 ;; \
        arm64) runner=arm64 docker=aarch64 ;; \
        *) echo "There is no runner for $TARGETARCH; build for linux/amd64 or linux/arm64." >&2; exit 1 ;; \
    esac \
    && curl -fsSL "https://github.com/actions/runner/releases/download/v$RUNNER_VERSION/actions-runner-linux-$runner-$RUNNER_VERSION.tar.gz" \
        | tar -xz --no-same-owner -C /runnertmp \
    && curl -fsSL "https://download.docker.com/linux/static/stable/$docker/docker-$DOCKER_VERSION.tgz" \
        | tar -xz --no-same-owner --strip-components=1 -C /usr/local/bin docker/docker

# containerMode: kubernetes runs these with the runner's own Node.js.
RUN curl -fsSL -o /tmp/hooks.zip "https://github.com/actions/runner-container-hooks/releases/download/v$HOOKS_VERSION/actions-runner-hooks-k8s-$HOOKS_VERSION.zip" \
    && unzip -q /tmp/hooks.zip -d /runnertmp/k8s \
    && rm /tmp/hooks.zip

COPY --from=entrypoint /runner-entrypoint /usr/local/bin/
ENV HOME=/home/runner RUNNER_TOOL_CACHE=/opt/hostedtoolcache ImageOS=ubuntu24
USER 1001
ENTRYPOINT ["/usr/local/bin/runner-entrypoint"]
