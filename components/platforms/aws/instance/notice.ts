/** The service that has a Spot worker hand its work over when EC2 gives notice. */
import { HOME } from "../layout";
import { header } from "./prepare";
import { helperService, type Service, type Source } from "./service";

/** EC2 gives two minutes. The rest is for noticing, and for the agents to leave. */
export const NOTICE_SEC = 90;

/** `programs` are the agents, in the order in which they start. */
export function noticeService(source: Source, programs: string[]): Service {
  const leave = (name: string): string => `systemctl kill --kill-who=main --signal=INT ${name}.service || true
while systemctl is-active --quiet ${name}.service; do sleep 1; done
`;
  const script = `${header(source)}until ask spot/instance-action 2>/dev/null; do sleep 5; done
echo " $instance is to be interrupted"
${programs.toReversed().map(leave).join("")}`;
  return helperService("quorum-notice", `${HOME}/notice`, script, []);
}
