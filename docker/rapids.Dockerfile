# From the repository's root: docker build -f docker/rapids.Dockerfile -t gpuforest:rapids .
ARG BASE=rapidsai/base:26.10-cuda13-py3.12
FROM ${BASE}

# The base's entry point, which activates conda, is replaced below. CuPy and numba find CUDA by this variable.
ENV CONDA_PREFIX=/opt/conda
ENV PATH=/opt/conda/bin:${PATH}

USER 0
WORKDIR /usr/src/gpuforest
COPY LICENSE README.md pyproject.toml ./
COPY gpuforest gpuforest
COPY kernels kernels
# The base has cuML, cuDF and CuPy from conda. The rapids extra would add second copies from PyPI.
RUN python -m pip install --no-cache-dir ".[dask,demo,formats,gs,omics,plot,s3]" "numba-cuda>=0.30,<0.31"
# The base lets only its conda group into /opt/conda. Touching just the closed files keeps this layer small.
# hadolint ignore=DL3059
RUN find /opt/conda ! -type l ! -perm -o=r -exec chmod o+rX {} +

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
