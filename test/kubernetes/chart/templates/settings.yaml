apiVersion: v1
kind: Secret
metadata:
  name: neighbour
stringData:
  values: {{ .Values | toJson | quote }}
