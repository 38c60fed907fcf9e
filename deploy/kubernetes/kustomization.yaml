apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - settings.yaml
  - workers.yaml
  - servers.yaml
images:
  # Point this at where you pushed the image.
  - name: livefactors
    newName: registry.example.com/livefactors
    newTag: 0.2.0
