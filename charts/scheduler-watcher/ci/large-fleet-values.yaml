keepWorks:
  reads: InternalMemberCluster
