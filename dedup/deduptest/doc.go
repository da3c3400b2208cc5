// Package deduptest helps to test handlers and stores.
//
// [Prove] takes a handler through duplicates, races and crashes. [Store],
// [Clock], [Message], [Batch] and [SQSEvent] serve ordinary tests. [TestStore] and
// [TestTxStore] are the conformance suite that every store must pass.
package deduptest
