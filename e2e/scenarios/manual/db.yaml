{apiVersion: example.test/v1, kind: Database, metadata: {name: db}, status: {mode: serving, conditions: [{type: Ready, status: "True"}]}}
