// Package sqsapi holds what the library and the command line need to know about
// SQS. It checks messages against SQS's rules; sends, receives, deletes and hides
// them, any number at a time; and reads a queue's attributes.
package sqsapi
