import threading

from jaxalign.support.ordered import in_order


def test_results_that_are_ready_together_do_not_keep_new_jobs_waiting():
    events = []
    all_begun, all_done = threading.Event(), threading.Barrier(5)

    def work(job):
        if job < 4:
            all_begun.wait()
            all_done.wait()
        return job

    def jobs():
        for job in range(12):
            if job == 4:
                all_begun.set()
                all_done.wait()
            events.append("job")
            yield job

    results = []
    for result in in_order(work, jobs(), 4, ahead=0):
        events.append("result")
        results.append(result)
    assert results == list(range(12))
    assert events == ["job"] * 4 + ["job", "result"] * 8 + ["result"] * 4
