# An image of the server. docs/install.md says how to run it.

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN scripts/package

FROM debian:bookworm-slim
RUN --mount=from=build,source=/source/target/debian,target=/packages \
    apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates systemd-standalone-sysusers /packages/*.deb && \
    rm -r /var/lib/apt/lists/* && \
    install -d -o baryon -g baryon -m 700 /var/lib/baryon && \
    sed -i 's/^#bind_host/bind_host/' /etc/baryon/server.conf
USER baryon
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/baryon
EXPOSE 9696
ENTRYPOINT ["baryon"]
CMD ["serve", "--config-file", "/etc/baryon/server.conf"]
