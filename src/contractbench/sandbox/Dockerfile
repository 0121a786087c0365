# The image of the container sandbox. ContractBench builds it on first use.
ARG BASE=debian:stable-slim
FROM ${BASE}

# A base that has every package needs no network.
ARG PACKAGES="bash ca-certificates curl gcc git jq libc6-dev openssl procps python3 xxd"
RUN dpkg -s ${PACKAGES} >/dev/null 2>&1 \
    || { apt-get update && apt-get install -y --no-install-recommends ${PACKAGES} && rm -rf /var/lib/apt/lists/*; }

COPY shim.c /etc/sandbox/
COPY guest /etc/sandbox/guest
RUN cd /etc/sandbox \
    && gcc -O2 -shared -fPIC -o shim.so shim.c -ldl -lrt -pthread \
    && /usr/bin/python3 -m compileall -qb guest \
    && mkdir bin && ln -s /usr/bin/python3 bin/python \
    && rm -f shim.c guest/*.py /root/.bashrc /root/.profile \
    && echo /etc/sandbox/shim.so > /etc/ld.so.preload
