# From the repository's root: docker build -f docs/deploy/Dockerfile -t reconcile:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
COPY tests tests
COPY benches benches
RUN cargo install --locked --path . --root /out

FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/bin/reconcile /usr/local/bin/
RUN useradd --uid 65532 reconcile
ENV RECONCILE_CONFIG=/etc/reconcile/config.yaml RECONCILE_STATE_DIR=/var/lib/reconcile
USER 65532
ENTRYPOINT ["reconcile"]
