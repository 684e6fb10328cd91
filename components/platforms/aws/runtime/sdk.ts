/** What the rollout uses of the AWS SDK. In the package, this module is a bundle of just that. */
export { AutoScaling } from "@aws-sdk/client-auto-scaling";
export {
  EC2,
  paginateDescribeInstances,
  paginateDescribeLaunchTemplateVersions,
  paginateDescribeVolumes,
} from "@aws-sdk/client-ec2";
export { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
export { S3, paginateListObjectsV2 } from "@aws-sdk/client-s3";
export { SSM } from "@aws-sdk/client-ssm";
export { fromNodeProviderChain, fromTemporaryCredentials } from "@aws-sdk/credential-providers";
export { Upload } from "@aws-sdk/lib-storage";
