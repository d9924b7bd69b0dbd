/* The share of the machine that Linux's control groups allow this process, as in a container. */
#ifndef AD_CPU_QUOTA_H
#define AD_CPU_QUOTA_H

/* In processors; infinite if there is no limit. It is read once. */
double ad_cpu_quota(void);

#endif
