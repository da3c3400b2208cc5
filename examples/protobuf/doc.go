// Package protobuf shows a consumer of protobuf bodies. It stands apart from the
// library, so that the protobuf module does not reach its users' go.sum.
package protobuf
