# Builds the one image that runs control, the proxy, the injector and the egress lock.
#
# The base can be any Debian or Ubuntu image with Node 24 and npm.
ARG BASE=node:24-bookworm-slim

FROM ${BASE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
# The image holds the npm package, plus the production dependencies from the lock file. `npm pack` runs the build.
# Packed files keep their modes from the checkout, so without the chmod a strict umask would make them unreadable to the
# image's user.
RUN npm pack --silent \
 && tar --extract --file countersign-*.tgz \
 && chmod --recursive a+rX package \
 && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
 && mv node_modules package/

FROM ${BASE}
# The egress lock needs nft. The folders are created here because a new volume takes its owner from its mount point.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends nftables \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 7480 countersign \
 && useradd --uid 7480 --gid 7480 --home-dir /var/lib/countersign --shell /usr/sbin/nologin countersign \
 && install --directory --owner 7480 --group 7480 /var/lib/countersign /run/countersign/trust \
 && ln --symbolic /opt/countersign/dist/cli/main.js /usr/local/bin/countersign
COPY --from=build /build/package /opt/countersign

# `serve` needs a temporary folder. With a read-only root file system, only the data volume is writable.
ENV NODE_ENV=production TMPDIR=/var/lib/countersign
# By default Node 24 sizes its young generation from the machine's memory. That adds up to 100 MB under load, for little
# gain.
ENV NODE_OPTIONS=--max-semi-space-size=16
# The user is numeric so that Kubernetes can verify that it is not root. The egress lock lets only this user connect
# out.
USER 7480:7480
# Mount countersign.yaml and its skills here.
WORKDIR /etc/countersign
EXPOSE 7480 7481 7482
ENTRYPOINT ["countersign"]
CMD ["serve"]
