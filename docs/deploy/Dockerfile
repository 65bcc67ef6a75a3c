# From the repository's root: docker build -f docs/deploy/Dockerfile -t reconcile:0.2.0 .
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
COPY docs/deploy/reconcile-job /usr/local/bin/
RUN chmod 755 /usr/local/bin/reconcile-job && useradd --uid 65532 reconcile && install -d -o reconcile -m 700 /var/lib/reconcile
# /etc/reconcile/config.yaml is read if it exists.
ENV XDG_CONFIG_HOME=/etc RECONCILE_STATE_DIR=/var/lib/reconcile
USER 65532
ENTRYPOINT ["reconcile"]
