# The agent's container. Copy nothing into it: the folder api/ holds the seed and the task's source.
FROM {{ base_image }}
RUN mkdir -p {{ handover.OUTPUT_DIR }}
WORKDIR /root
