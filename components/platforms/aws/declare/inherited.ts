/** What the user's AWS provider, or else the stack's `aws:` settings, say. */
import type { ProviderArgs } from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";
import { oncePerComponent, providerSettings } from "../../../declare/provider-settings";
import type { AwsArgs } from "../args";
import type { CallSettings } from "../layout";

/** How each setting is stored. Those of `CallSettings` come first. */
const FOR_CALLS = {
  accessKey: "secret",
  secretKey: "secret",
  token: "secret",
  sharedConfigFiles: "json",
  sharedCredentialsFiles: "json",
  assumeRoleWithWebIdentity: "secret json",
  assumeRoles: "json",
  allowedAccountIds: "json",
  forbiddenAccountIds: "json",
  skipRequestingAccountId: "json",
  stsRegion: "text",
  endpoints: "json",
  s3UsePathStyle: "json",
  useFipsEndpoint: "json",
  useDualstackEndpoint: "json",
  httpProxy: "secret",
  httpsProxy: "secret",
  noProxy: "text",
  customCaBundle: "text",
  insecure: "json",
} satisfies Record<keyof CallSettings, string>;

const FORMS = {
  ...FOR_CALLS,
  region: "text",
  profile: "text",
  defaultTags: "json",
  ignoreTags: "json",
  tagPolicyCompliance: "text",
  ec2MetadataServiceEndpoint: "text",
  ec2MetadataServiceEndpointMode: "text",
  maxRetries: "json",
  retryMode: "text",
  tokenBucketRateLimiterCapacity: "json",
  s3UsEast1RegionalEndpoint: "text",
  skipCredentialsValidation: "json",
  skipMetadataApiCheck: "json",
  skipRegionValidation: "json",
  userAgents: "json",
} satisfies Record<keyof ProviderArgs, string>;

/** The SDK's defaults, which it gives only to a setting that is plainly unset. */
const DEFAULTS: Record<string, unknown> = { skipCredentialsValidation: false, skipRegionValidation: true };

/** What would come before the profile that the platform names. */
const OTHER_SOURCES = ["accessKey", "secretKey", "token", "assumeRoleWithWebIdentity"];

export type Inherited = {
  [Key in keyof typeof FORMS]: pulumi.Output<pulumi.Unwrap<ProviderArgs[Key]>>;
};

const settingsOf = oncePerComponent((component): Inherited => {
  const { read } = providerSettings(component, "aws");
  const fallbacks: Record<string, pulumi.Input<string | undefined>> = {
    region:
      new pulumi.Config("aws").get("region") ?? (process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION),
    // Before version 7, the provider took one role.
    assumeRoles: read("assumeRole").apply((role) => role && `[${role}]`),
  };
  const take = (key: string, form: string): pulumi.Output<unknown> =>
    pulumi.all([read(key), fallbacks[key]]).apply(([own, fallback]) => {
      const text = own ?? fallback;
      if (!text) return DEFAULTS[key];
      const value: unknown = form.endsWith("json") ? JSON.parse(text) : text;
      return form.startsWith("secret") ? pulumi.secret(value) : value;
    });
  return Object.fromEntries(Object.entries(FORMS).map(([key, form]) => [key, take(key, form)])) as Inherited;
});

export function inheritedBy(component: pulumi.Resource, args: AwsArgs): Inherited {
  const overruled = (args?.profile ? OTHER_SOURCES : []).map((key) => [key, pulumi.output(undefined)]);
  return { ...settingsOf(component), ...Object.fromEntries(overruled) };
}

export function callSettings(inherited: Inherited): pulumi.Input<CallSettings> {
  return Object.fromEntries(Object.entries(inherited).filter(([key]) => key in FOR_CALLS));
}
