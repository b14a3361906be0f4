# The official postgres image with gpubitmap added.  docs/install.md says how to use it.

ARG PG_MAJOR=18
ARG DEBIAN=bookworm
# "cuda" has both engines.  "cpu" spares the download of the CUDA toolkit.
ARG ENGINE=cuda

FROM nvidia/cuda:13.0.1-devel-ubuntu22.04 AS toolkit

FROM postgres:${PG_MAJOR}-${DEBIAN} AS tools-cpu
# Debian keeps only the latest release of each package, so none can be pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends build-essential "postgresql-server-dev-$PG_MAJOR" \
    && rm -rf /var/lib/apt/lists/*
ENV with_cuda=no

FROM tools-cpu AS tools-cuda
COPY --from=toolkit /usr/local/cuda-13.0 /usr/local/cuda
ENV with_cuda=yes

# hadolint ignore=DL3006
FROM tools-${ENGINE} AS build
WORKDIR /src
COPY . .
RUN make -j"$(nproc)" install DESTDIR=/staged

FROM postgres:${PG_MAJOR}-${DEBIAN}
COPY --from=build /staged/usr /usr
# NVIDIA's container runtime then mounts the driver, which is all that the service needs of CUDA.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
