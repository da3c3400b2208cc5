package dedup

import "errors"

// A Validator checks messages before they run; see [Validate].
type Validator struct {
	bind func(r *reader) (func(*reading) error, error)
}

// Validate returns a [Config.Validate] that calls check on each message before its
// key is claimed. T is the handler's body type.
//
// An error dead-letters the message as [ReasonInvalid], with the error's own text,
// unless it is [ErrIgnore]. Keys and fingerprints stay as they were, so a check is
// safe to add to a consumer that already has records.
func Validate[T any](check func(Message[T]) error) Validator {
	return Validator{bind: func(r *reader) (func(*reading) error, error) {
		if check == nil {
			return nil, errors.New("the function is nil")
		}
		return func(m *reading) error { return check(messageBeingRead[T](m)) }, checkBodyType[T](r)
	}}
}
