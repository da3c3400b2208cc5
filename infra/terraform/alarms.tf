locals {
  # By default an alarm fires on any count, in five minutes, of one of the library's metrics.
  alarm_defaults = {
    namespace  = "sqsonce"
    dimensions = { Consumer = var.name }
    statistic  = "Sum"
    period     = 300
    periods    = 1
    datapoints = null
    threshold  = 0
    missing    = "notBreaching"
  }

  # One failed call raises none of these alarms. Retries back off to 15 minutes, so the
  # window holds two of them.
  two_bad_minutes = { period = 60, periods = 35, datapoints = 2 }

  # Each key is the alarm's section of the runbook.
  alarms = {
    dead-letters = {
      description = "The ${var.name} dead-letter queue holds messages."
      namespace   = "AWS/SQS"
      metric      = "ApproximateNumberOfMessagesVisible"
      dimensions  = { QueueName = split(":", local.dead_letter_queue.arn)[5] }
      statistic   = "Maximum"
      missing     = "ignore"
    }
    oldest-message = {
      description = "The ${var.name} queue is falling behind."
      namespace   = "AWS/SQS"
      metric      = "ApproximateAgeOfOldestMessage"
      dimensions  = { QueueName = split(":", local.queue.arn)[5] }
      statistic   = "Maximum"
      threshold   = var.oldest_message_alarm_seconds
    }
    function-errors = {
      description = "The ${var.name} function crashed, timed out or did not start."
      namespace   = "AWS/Lambda"
      metric      = "Errors"
      dimensions  = { FunctionName = aws_lambda_function.this.function_name }
    }
    unrecorded-successes = {
      description = "An effect of ${var.name} happened, and its record was not confirmed."
      metric      = "Unrecorded"
    }
    conflicts = {
      description = "A key reached ${var.name} again with another payload."
      metric      = "Conflicts"
    }
    unavailable-store = merge(local.two_bad_minutes, {
      description = "The store keeps failing ${var.name}."
      metric      = "Unavailable"
    })
    open-breaker = merge(local.two_bad_minutes, {
      description = "What ${var.name} calls seems to be down."
      metric      = "BreakerOpen"
    })
    unsent-outboxes = merge(local.two_bad_minutes, {
      description = "The outbox of ${var.name} cannot be sent."
      metric      = "OutboxUnsent"
    })
    failing-dead-letter-sends = merge(local.two_bad_minutes, {
      description = "The dead letters of ${var.name} cannot be sent."
      metric      = "DeadLetterFailed"
    })
  }
}

resource "aws_cloudwatch_metric_alarm" "this" {
  for_each = { for section, alarm in local.alarms : section => merge(local.alarm_defaults, alarm) }

  alarm_name          = "${local.resource_name}-${each.key}"
  alarm_description   = "${each.value.description} See sqsonce's docs/runbook.md#${each.key}"
  namespace           = each.value.namespace
  metric_name         = each.value.metric
  dimensions          = each.value.dimensions
  statistic           = each.value.statistic
  period              = each.value.period
  evaluation_periods  = each.value.periods
  datapoints_to_alarm = each.value.datapoints
  comparison_operator = "GreaterThanThreshold"
  threshold           = each.value.threshold
  treat_missing_data  = each.value.missing
  alarm_actions       = var.alarm_actions
}
