package bridge

import "reflect"

// clusterState is what the bridge reads of a MemberCluster.
type clusterState struct {
	name    string
	version uint64 // 0 if unknown
	leaving bool
}

// describe reads what an informer hands to its handler. Reflection stands in for Kubernetes' types, so that
// this module needs only the standard library.
func describe(object any) (cluster clusterState) {
	value := reflect.ValueOf(object)
	if value.Kind() == reflect.Struct {
		// The tombstone of a deletion that a new list revealed has only a key.
		if key := value.FieldByName("Key"); key.Kind() == reflect.String {
			return clusterState{name: key.String()}
		}
	}
	meta, ok := object.(interface {
		GetName() string
		GetResourceVersion() string
	})
	if !ok {
		return cluster
	}
	cluster.name, cluster.version = meta.GetName(), revision(meta.GetResourceVersion())
	if getter := value.MethodByName("GetDeletionTimestamp"); getter.IsValid() {
		cluster.leaving = !getter.Call(nil)[0].IsZero()
	}
	return cluster
}
