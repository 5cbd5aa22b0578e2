kubeconfig: {secretName: hub}
takeOver: {remote: true}
