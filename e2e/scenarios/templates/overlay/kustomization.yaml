configMapGenerator:
  - name: from-kustomize
    literals: [a=b]
generatorOptions:
  disableNameSuffixHash: true
