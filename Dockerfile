FROM python:3.13-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY fakes fakes
COPY harness harness
RUN python -m venv --without-pip /opt/fakelan
RUN python -m pip --python /opt/fakelan/bin/python install --no-cache-dir .

FROM python:3.13-slim
COPY --from=build /opt/fakelan /opt/fakelan
ENV PATH=/opt/fakelan/bin:$PATH
# Device names are looked up under test/fixtures here, so mount yours at /app/test/fixtures.
WORKDIR /app
USER 65534:65534
ENTRYPOINT ["fakelan"]
CMD ["--help"]
