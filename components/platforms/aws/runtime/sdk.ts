/** What the rollout uses of the AWS SDK. In the package, this module is a bundle of just that. */
export { AutoScaling } from "@aws-sdk/client-auto-scaling";
export {
  EC2,
  paginateDescribeInstances,
  paginateDescribeLaunchTemplateVersions,
  paginateDescribeNetworkInterfaces,
  paginateDescribeVolumes,
} from "@aws-sdk/client-ec2";
export { ElasticLoadBalancingV2 } from "@aws-sdk/client-elastic-load-balancing-v2";
export { KMS } from "@aws-sdk/client-kms";
export { S3, paginateListObjectsV2 } from "@aws-sdk/client-s3";
export { SSM } from "@aws-sdk/client-ssm";
export { STS } from "@aws-sdk/client-sts";
export {
  fromEnv,
  fromNodeProviderChain,
  fromTemporaryCredentials,
  fromTokenFile,
  fromWebToken,
} from "@aws-sdk/credential-providers";
export { Upload } from "@aws-sdk/lib-storage";
export { NodeHttpHandler } from "@smithy/node-http-handler";
export { HttpProxyAgent, HttpsProxyAgent } from "hpagent";
