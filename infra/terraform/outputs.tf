output "function_name" {
  description = "The function, for sqsonce doctor."
  value       = aws_lambda_function.this.function_name
}

output "queue_url" {
  description = "Where to send messages, and the command line's --queue."
  value       = local.queue.url
}

output "queue_arn" {
  description = "The queue, for the rights of those who send to it."
  value       = local.queue.arn
}

output "dead_letter_queue_url" {
  description = "Where the consumer puts the messages that it gives up on, and the command line's --dlq."
  value       = local.dead_letter_queue.url
}

output "redrive_policy" {
  description = "The redrive policy to give an existing queue that has none."
  value       = local.redrive_policy
}

output "table_name" {
  description = "The table of records, and the command line's --table."
  value       = local.table.name
}

output "table_layout" {
  description = "The command line's --layout. It is empty for the default layout."
  value       = local.table.layout
}

output "role_name" {
  description = "The function's role."
  value       = aws_iam_role.this.name
}
