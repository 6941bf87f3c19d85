apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - flightreel.yaml

images:
  # Where you pushed the image of deploy/Dockerfile.
  - name: flightreel
    newName: registry.example.com/flightreel
    newTag: 0.2.0

configMapGenerator:
  - name: flightreel-settings
    literals:
      - FLIGHTREEL_PUBLIC_URL=https://flightreel.example.com
