FROM {{ base_image }}
WORKDIR /tests
RUN mkdir -p {{ handover.SERVER_LOG.parent }} \
    && python3 -m pip install --no-cache-dir --target . {{ requirements | join(" ") }}
ADD contractbench.tar.gz ./
RUN python3 -m compileall -q contractbench
COPY . ./
