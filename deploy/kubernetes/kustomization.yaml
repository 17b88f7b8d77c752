# The server on Kubernetes. See docs/reference/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
images:
  # Name the image that you built with `docker build --target server` and pushed.
  - name: tunebase-server
    newName: registry.example.com/tunebase-server
    newTag: latest
