/** Where the instances' logs go, and the alarms on what the servers report. */
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import type { ClusterContext } from "../../../declare/platform";
import { SERVING_METRIC, SNAPSHOT_AGE_METRIC } from "../instance/monitor";
import { logGroupName, METRIC_NAMESPACE } from "../layout";
import { child, type Scope } from "./scope";

/** How long a server may be missing before the alarm goes off. The group needs about this long to replace it. */
const PATIENCE_MINUTES = 5;

/** What a snapshot may take, and wait for its turn. */
const SNAPSHOT_SLACK_MINUTES = 15;

export function declareLogGroup(scope: Scope): { logGroup?: aws.cloudwatch.LogGroup } {
  const { cluster, settings, group, tags } = scope;
  if (!settings.has.cloudWatch) return {};
  return {
    logGroup: child(scope, "logGroup", aws.cloudwatch.LogGroup, `${cluster.name}-logs`, {
      name: group.apply(logGroupName),
      retentionInDays: settings.cloudWatch.apply((given) => given?.retentionDays),
      tags,
    }),
  };
}

export function declareAlarms(scope: Scope<ClusterContext>): Record<string, pulumi.Resource> {
  const { cluster, settings, group, tags } = scope;
  if (!settings.has.cloudWatch) return {};
  const actions = settings.cloudWatch.apply((given) => given?.alarmActions ?? []);
  const alarm = (
    kind: "toleranceAlarm" | "snapshotAlarm",
    suffix: string,
    args: Omit<aws.cloudwatch.MetricAlarmArgs, "evaluationPeriods">,
  ): pulumi.Resource =>
    child(scope, kind, aws.cloudwatch.MetricAlarm, `${cluster.name}-${suffix}`, {
      name: pulumi.interpolate`${group}-${suffix}`,
      namespace: METRIC_NAMESPACE,
      dimensions: { Cluster: group },
      period: 60,
      evaluationPeriods: PATIENCE_MINUTES,
      treatMissingData: "breaching",
      alarmActions: actions,
      okActions: actions,
      tags,
      ...args,
    });
  const toleranceAlarm = alarm("toleranceAlarm", "failure-tolerance", {
    alarmDescription: pulumi.interpolate`Fewer than ${cluster.servers} servers follow a leader, so the cluster survives fewer failures than it should.`,
    metricName: SERVING_METRIC,
    statistic: "Sum",
    comparisonOperator: "LessThanThreshold",
    threshold: cluster.servers,
  });
  if (!cluster.system.recoverable) return { toleranceAlarm };
  const { snapshotMinutes } = cluster;
  return {
    toleranceAlarm,
    snapshotAlarm: alarm("snapshotAlarm", "snapshot-age", {
      alarmDescription:
        "Two scheduled snapshots in a row are missing. Without a schedule, it notifies nobody.",
      actionsEnabled: snapshotMinutes.apply((minutes) => minutes !== undefined),
      metricName: SNAPSHOT_AGE_METRIC,
      statistic: "Minimum",
      comparisonOperator: "GreaterThanThreshold",
      threshold: snapshotMinutes.apply((minutes = 1440) => (2 * minutes + SNAPSHOT_SLACK_MINUTES) * 60),
    }),
  };
}
