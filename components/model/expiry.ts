/** When certificates end, and when they are due to be replaced. */
import { X509Certificate } from "node:crypto";

const YEAR_MS = 365 * 86_400_000;

/** Of several certificates in one text, the first counts. */
export function expiryOf(pem: string): Date {
  return new Date(new X509Certificate(pem).validTo);
}

/** It has less than a year left, and less than a third of its life. */
export function isDue(pem: string): boolean {
  const life = Number(expiryOf(pem)) - Date.parse(new X509Certificate(pem).validFrom);
  return Number(expiryOf(pem)) - Date.now() < Math.min(YEAR_MS, life / 3);
}

export function dayOf(date: Date): string {
  return date.toISOString().slice(0, 10);
}
