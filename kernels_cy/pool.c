// The caller never waits for a worker to wake: it takes whatever pieces nobody has started.
#include "pool.h"

#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define LINE 128       // bytes in a cache line, at most
#define BITES 4        // in which a thread takes its share, so that others can finish it
#define WATCH_NS 200000 // for which an idle worker looks out for the next op before it sleeps
#define REST 30        // times as long as a worker kept the caller waiting, the caller works alone
#define LONGEST_REST_NS 1000000000

// Each thread starts on the same part of every tensor, which is then still in its core's cache.
typedef struct {
  _Alignas(LINE) atomic_size_t next;
  size_t end;
} Share;

static struct Pool {
  atomic_int taken; // its holder alone writes what is not atomic
  size_t workers;
  int64_t resting_until;
  Task task;
  size_t threads, bite;
  fenv_t float_mode;
  Share shares[MOST_THREADS];
  _Alignas(LINE) atomic_uint tasks; // how many there have been
  atomic_int open, sleepers;
  _Alignas(LINE) atomic_int visitors; // workers that may be reading `task`
  atomic_size_t helped;
  pthread_mutex_t lock;
  pthread_cond_t posted;
} pool;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static size_t work(size_t thread, char *room) {
  const Task *task = &pool.task;
  size_t done = 0;
  for (size_t i = 0; i < pool.threads; i++) {
    Share *share = &pool.shares[(thread + i) % pool.threads];
    for (size_t first; (first = atomic_fetch_add(&share->next, pool.bite)) < share->end;) {
      const size_t end = share->end - first > pool.bite ? first + pool.bite : share->end;
      task->part(task->owner, task->call, first, end, room);
      done += end - first;
    }
  }
  return done;
}

static void await_task_after(unsigned seen, int64_t watch_until) {
  while (pool.tasks == seen && now() < watch_until) sched_yield();
  if (pool.tasks != seen) return;
  pthread_mutex_lock(&pool.lock);
  pool.sleepers++;
  while (pool.tasks == seen) pthread_cond_wait(&pool.posted, &pool.lock);
  pool.sleepers--;
  pthread_mutex_unlock(&pool.lock);
}

static void *worker(void *number) {
  const size_t thread = (size_t)number;
  void *room = NULL;
  size_t room_size = 0;
  for (int64_t watch_until = 0;;) {
    const unsigned seen = pool.tasks;
    pool.visitors++;
    const int wanted = pool.open && thread < pool.threads;
    if (wanted && room_size < pool.task.room_size) {
      free(room);
      room_size = pool.task.room_size;
      if (posix_memalign(&room, LINE, room_size)) room = NULL, room_size = 0;
    }
    if (wanted && room_size >= pool.task.room_size) {
      fesetenv(&pool.float_mode);
      pool.helped += work(thread, room);
    }
    pool.visitors--;
    if (wanted) watch_until = now() + WATCH_NS;
    await_task_after(seen, watch_until);
  }
  return NULL;
}

// Also in a forked child, which has none of its parent's threads.
static void reset(void) {
  pool = (struct Pool){.lock = PTHREAD_MUTEX_INITIALIZER, .posted = PTHREAD_COND_INITIALIZER};
}

static void set_up(void) {
  reset();
  pthread_atfork(NULL, NULL, reset);
}

// Workers take no signals. If the system refuses one, the others do its share.
static void hire(size_t workers) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (pthread_t id; pool.workers < workers; pool.workers++)
    if (!pthread_create(&id, NULL, worker, (void *)(pool.workers + 1))) pthread_detach(id);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void post(const Task *task, size_t threads) {
  pool.task = *task, pool.threads = threads, pool.helped = 0;
  pool.bite = (task->pieces + threads * BITES - 1) / (threads * BITES);
  fegetenv(&pool.float_mode);
  for (size_t i = 0; i < threads; i++) {
    pool.shares[i].next = task->pieces * i / threads;
    pool.shares[i].end = task->pieces * (i + 1) / threads;
  }
  pool.open = 1;
  pool.tasks++;
  if (pool.sleepers) {
    pthread_mutex_lock(&pool.lock);
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_broadcast(&pool.posted);
  }
}

static size_t lead(const Task *task, size_t threads, char *room) {
  if (pool.workers < threads - 1) hire(threads - 1);
  const int64_t start = now();
  post(task, threads);
  work(0, room);
  pool.open = 0;
  // A worker that takes longer over one bite than the caller over its share has lost its core.
  // On a machine that busy, threads cost more than they save.
  const int64_t finished = now(), patience = finished + (finished - start);
  int64_t time = finished;
  while (pool.visitors)
    if ((time = now()) > patience) sched_yield();
  if (time > patience) {
    const int64_t rest = REST * (now() - patience);
    pool.resting_until = time + (rest < LONGEST_REST_NS ? rest : LONGEST_REST_NS);
  }
  return pool.helped;
}

size_t pool_run(const Task *task, size_t threads, char *room) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (threads > task->pieces) threads = task->pieces;
  if (threads > MOST_THREADS) threads = MOST_THREADS;
  if (threads > 1 && !pthread_once(&once, set_up) && !atomic_exchange(&pool.taken, 1)) {
    const int resting = now() < pool.resting_until;
    const size_t helped = resting ? 0 : lead(task, threads, room);
    pool.taken = 0;
    if (!resting) return helped;
  }
  task->part(task->owner, task->call, 0, task->pieces, room);
  return 0;
}
