// Package kafkactl has no code. Its module pins the version of kafkactl that the benchmark builds.
package kafkactl
