apiVersion: v1
kind: Service
metadata:
  name: tunebase
spec:
  selector:
    app.kubernetes.io/name: tunebase
  ports:
    - name: http
      port: 8750
      targetPort: http
