// The native harness's stream player and recorder. They behave as mlp_bench_source and mlp_bench_sink do.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

// Seeded numbers that are the same with every compiler (xorshift64*).
class Random {
public:
    explicit Random(uint64_t seed = 0) : state_(seed * 0x9E3779B97F4A7C15u | 1) {}

    uint32_t next() {
        state_ ^= state_ >> 12;
        state_ ^= state_ << 25;
        state_ ^= state_ >> 27;
        return static_cast<uint32_t>(state_ * 0x2545F4914F6CDD1Du >> 32);
    }

    // Mostly no pause, often a short one, and now and then one that backs the whole core up.
    uint32_t pause() {
        const uint32_t random = next();
        if (random >> 24 == 0) return 64 + (random >> 16 & 127);
        return (random >> 24 & 3) == 1 ? 1 + (random >> 16 & 3) : 0;
    }

private:
    uint64_t state_;
};

// Plays beats into a port. Between beats its data is noise, which stands in for X.
struct Source {
    std::vector<uint32_t> beats;
    uint32_t frame_beats = 1;
    bool paced = false;
    Random random;

    // The first gap lets a new layer range settle, so that cycle counts don't depend on the host.
    uint32_t sent = 0, gap = 16, in_frame = 0;
    uint32_t data = 0;
    bool valid = false, last = false;

    // Call at a rising edge, with TREADY as it was before it.
    void clock(bool ready) {
        if (valid && !ready) return;
        if (valid) ++sent;
        valid = sent < beats.size() && gap == 0;
        if (valid) {
            data = beats[sent];
            last = ++in_frame == frame_beats;
            if (last) in_frame = 0;
            if (paced) gap = random.pause();
        } else {
            if (gap) --gap;
            data = random.next();
            last = data >> 31;
        }
    }
};

// Records a port's beats, each as its TDATA words and then the flags of pyexport/core/link.py.
template <size_t WORDS>
struct Sink {
    using Record = std::array<uint32_t, WORDS + 1>;

    bool paced = false;
    Random random;

    std::vector<Record> records;
    bool ready = true, stalled = false, unstable = false;
    uint32_t pause = 0;
    Record offered{};

    // Keeps the records' memory, which is dear to map again for each batch.
    void restart(bool pace, uint64_t seed) {
        *this = {pace, Random(seed), std::move(records)};
        records.clear();
    }

    // Call at a rising edge, with the port as it was before it. A pause counts down only against a
    // waiting beat, so that each one is a real stall.
    void clock(bool valid, const Record& beat) {
        if (stalled && (!valid || beat != offered)) unstable = true;
        stalled = valid && !ready;
        if (stalled) {
            offered = beat;
            ready = --pause == 0;
        } else if (valid) {
            records.push_back(beat);
            if (paced) pause = random.pause();
            ready = pause == 0;
        }
    }
};
