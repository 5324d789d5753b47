FROM python:3.12-slim

# Reports need a font for Chinese, Japanese and Korean labels.
RUN apt-get update && apt-get install -y --no-install-recommends fonts-wqy-microhei && rm -r /var/lib/apt/lists/*
RUN useradd --create-home --uid 1000 sightjury && install -d -o sightjury -m 700 /data
COPY . /source
RUN pip install --no-cache-dir '/source[huggingface,onnx,postgresql,redis,s3]' && rm -r /source

USER sightjury
WORKDIR /data
ENV SIGHTJURY_DATA_DIR=/data HF_HOME=/data/hub TORCH_HOME=/data/hub PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["sightjury"]
CMD ["start", "--bind", "0.0.0.0", "--port", "8000", "--no-browser"]
