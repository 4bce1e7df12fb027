# From the repository's root: docker build -f docker/cpu.Dockerfile -t gpuforest:cpu .
ARG BASE=python:3.12-slim
FROM ${BASE}

WORKDIR /usr/src/gpuforest
COPY LICENSE README.md pyproject.toml ./
COPY gpuforest gpuforest
COPY kernels kernels
RUN python -m pip install --no-cache-dir ".[dask,demo,formats,gs,omics,plot,s3]"

# All that is written goes under /work, so any UID and a read-only root need just that one mount.
# CuPy, the CUDA driver and matplotlib keep their caches under HOME.
WORKDIR /work
RUN chmod 1777 /work
ENV HOME=/work/.cache
ENV TMPDIR=/work
ENV NUMBA_CACHE_DIR=/work/.cache/numba
USER 10001:10001

ENTRYPOINT ["gpuforest"]
CMD ["--help"]
