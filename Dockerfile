# Any Debian or Ubuntu image with Node 24 and npm will do.
ARG BASE=node:24-bookworm-slim

FROM ${BASE} AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY . .
# The image holds what the package holds, with the lock file's production dependencies. Packing runs the build.
# The package's files keep the modes of the checkout, where a strict umask would hide them from the image's user.
RUN npm pack --silent \
 && tar --extract --file countersign-*.tgz \
 && chmod --recursive a+rX package \
 && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
 && mv node_modules package/

FROM ${BASE}
# nft is for the egress lock. A new volume takes its owner from the folder that it is mounted on.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends nftables \
 && rm -rf /var/lib/apt/lists/* \
 && groupadd --gid 7480 countersign \
 && useradd --uid 7480 --gid 7480 --home-dir /var/lib/countersign --shell /usr/sbin/nologin countersign \
 && install --directory --owner 7480 --group 7480 /var/lib/countersign /run/countersign/trust \
 && ln --symbolic /opt/countersign/dist/cli/main.js /usr/local/bin/countersign
COPY --from=build /build/package /opt/countersign

# `serve` needs a temporary folder, and on a read-only root the data's volume is the one that can be written.
ENV NODE_ENV=production TMPDIR=/var/lib/countersign
# Node 24 would size its young generation by the machine, which adds up to 100 MB under load and saves little.
ENV NODE_OPTIONS=--max-semi-space-size=16
# By number, so that Kubernetes can tell that it is not root. The egress lock lets this user out and no other.
USER 7480:7480
# Mount countersign.yaml and its skills here.
WORKDIR /etc/countersign
EXPOSE 7480 7481 7482
ENTRYPOINT ["countersign"]
CMD ["serve"]
